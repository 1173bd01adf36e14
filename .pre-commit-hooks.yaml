- id: heatproof-validate
  name: Validate Heat templates
  description: Checks Heat templates offline. Narrow `files` to your templates.
  entry: heatproof validate
  language: python
  files: \.(yaml|template)$
