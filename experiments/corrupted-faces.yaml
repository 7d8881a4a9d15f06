description: >
  All faces are damaged. The error is against the clean ones, or over the gaps where there are gaps. In
  recognition, half of each class trains.
data: orl-crops
normalize: none
rank: 40
repeats: 20
corrupt: [salt-pepper:0.2, salt-pepper:0.4, missing:0.3]
methods:
  - {method: nmf, task: reconstruct, loss: [frobenius, huber, cauchy, correntropy], repeats: 5}
  - {method: controls, task: reconstruct, repeats: 5}
  - {method: dsnmf, loss: [frobenius, cauchy]}
  - controls
published: published/corrupted-faces.yaml
