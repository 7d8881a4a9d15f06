name: accept-orl
data: orl
repeats: 20
methods:
  - {method: [nmf, kl-nmf, nedmf, drnmf, lda]}
  - {method: dsnmf, tune: [false, true]}
targets:
  - {of: {method: dsnmf, tune: false}, at_least: 93.0, above: {method: nmf}, by: 2}
  - {of: {method: nedmf}, above: {method: kl-nmf}}
  - {of: {method: drnmf}, at_least: 94.5}
  - {of: {method: dsnmf, tune: true}, at_least: 96.0}
