description: What each term of dsnmf adds, and its other readings. The digits are a development set.
data: [orl, coil20, digits]
repeats: 20
methods:
  - dsnmf
  - {method: dsnmf, set: {lam: [0, 0.03, 3]}}
  - {method: dsnmf, set: {beta: [0, 0.3, 0.9]}}
  - {method: dsnmf, set: {mu: [0, 0.1]}}
  - {method: dsnmf, set: {graph: coded}}
  - {method: dsnmf, set: {scatter: codes, beta: 0.5}}
  - {method: dsnmf, encoder: regression, distance: cosine}
  - nmf
  - controls
