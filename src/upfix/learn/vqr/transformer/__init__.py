"""The paper's networks: stock transformers that read and write subword pieces.

Formats before 2 made their `tiny` preset of such transformers, with no tokenizer. Those models run here too.
"""
