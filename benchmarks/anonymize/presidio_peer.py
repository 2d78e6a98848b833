"""Presidio with its defaults, run by its own interpreter: JSON texts in, spans and CPU time out."""

import json
import sys
import time

import tldextract
from presidio_analyzer import AnalyzerEngine
from presidio_anonymizer import AnonymizerEngine

if __name__ == "__main__":
    # Otherwise its e-mail recognizer fetches the list of suffixes.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    analyzer, anonymizer = AnalyzerEngine(), AnonymizerEngine()
    analyzer.analyze("Warm up with Ana Ruiz, ana@example.com, 212-555-0100.", "en")
    results = {}
    for name, texts in json.load(sys.stdin).items():
        start, spans = time.process_time(), []
        for text in texts:
            found = analyzer.analyze(text, "en")
            spans.append([(one.start, one.end) for one in found])
            anonymizer.anonymize(text, found)
        results[name] = {"spans": spans, "cpu_s": time.process_time() - start}
    json.dump(results, sys.stdout)
