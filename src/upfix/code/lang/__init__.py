"""All that is particular to one language, a module each. `upfix.code.languages` lists them."""
