name: accept-yaleb
data: yaleb
methods:
  - {method: drnmf, repeats: 20}
  - {method: dsnmf, rank: 64, tune: true, repeats: 5}
targets:
  - {of: {method: drnmf}, at_least: 98.0}
  - {of: {method: dsnmf}, at_least: 95.0}
