name: accept-yaleb
data: yaleb
repeats: 20
methods:
  - drnmf
  - {method: [nedmf, kl-nmf], rank: 64, repeats: 5}
targets:
  - {of: {method: drnmf}, at_least: 98.0}
  - {of: {method: nedmf}, above: {method: kl-nmf}, by: 3}
