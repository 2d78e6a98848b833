- id: relevo-scan
  name: replay scan
  description: Stops a commit that would put real personal data into the eval suites.
  entry: replay scan
  language: system
  files: (^|/)evals/
  require_serial: true
