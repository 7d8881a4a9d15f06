description: >
  As corrupted-faces, on a table whose features have no neighbours: 216 correlations with profiles, for each of 2,000
  handwritten digits.
data: handwritten-profiles
rank: 20
repeats: 5
corrupt: [salt-pepper:0.2, salt-pepper:0.4, missing:0.3]
methods:
  - {method: nmf, task: reconstruct, loss: [frobenius, huber, cauchy, correntropy]}
  - {method: controls, task: reconstruct}
  - {method: dsnmf, loss: [frobenius, cauchy]}
  - controls
