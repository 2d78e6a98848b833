"""Chooses a model for each call site from recorded traffic. See docs/recommending.md.

draws, standing, policy     which cases, what they show, and what to test next; none makes a call
sites, candidates, cases    what the traffic holds, which models to try, and harvesting as it goes
audition, evidence          the test of one candidate at one site, by an ordinary run's rules
site_search, session        one site's candidates, and the loop over all sites
results, reasons, saved     the plan, its lines on what broke, and the options for a resume
"""
