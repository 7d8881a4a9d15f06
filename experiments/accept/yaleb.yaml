name: accept-yaleb
data: yaleb
repeats: 20
methods: [drnmf]
targets:
  - {of: {method: drnmf}, at_least: 98.0}
