name: accept-orl
data: orl
repeats: 20
methods:
  - {method: [nmf, nedmf, drnmf, dsnmf, lda]}
  - {method: dsnmf, preprocess: local, encoder: regression, distance: cosine}
  - {method: [drnmf, ridge], preprocess: local, blocks: 4x4, occlude: 0.3}
targets:
  - {of: {method: dsnmf, preprocess: none}, at_least: 93.0, above: {method: nmf}, by: 2}
  # A floor, three standard errors under its score. It ties with kl-nmf here; yaleb.yaml checks its lead.
  - {of: {method: nedmf}, at_least: 90.0}
  - {of: {method: drnmf, preprocess: none}, at_least: 94.5}
  - {of: {method: dsnmf, preprocess: local}, at_least: 98.5}
  - {of: {method: drnmf, preprocess: local}, at_least: 97.5}
