description: What local features add to pixels, and what a factorization adds to them. Yale B trains on 5 faces a person.
repeats: 20
data: [orl, coil20, {data: yaleb, train: 5}]
preprocess: [none, local]
methods:
  - {method: [drnmf, controls]}
  - {method: dsnmf, encoder: regression, distance: cosine}
