"""An invented library with three vulnerabilities, and an application that vendors an old, edited copy of it."""
