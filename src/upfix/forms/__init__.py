"""Reads code that is not a plain source file: archives, submodules, bundles, minified scripts and classes."""
