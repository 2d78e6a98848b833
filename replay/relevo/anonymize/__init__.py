"""Finds personal data and replaces it with keyed, realistic surrogates.

    pieces      a JSON value becomes pieces of text, each with the key that it sits under
    finder      detectors/ and models/ mark spans in each piece
    known       each value found is looked for in the rest of the conversation
    surrogates  each value gets its stand-in
    anonymizer  splices them in, and searches the result for what it knows

Every command reads `settings`, so this module imports nothing: use `anonymize.anonymizer`.
"""
