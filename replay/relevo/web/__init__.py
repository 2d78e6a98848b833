"""What the report page and the review page share: the page builder, scripts and styles."""
