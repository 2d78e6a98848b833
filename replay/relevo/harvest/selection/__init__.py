"""Which exchanges become cases (`choose`), and what each stands for (`drawing`)."""
