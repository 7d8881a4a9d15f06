- title: Corrupted faces, where lower is better
  source: Guan et al., "Truncated Cauchy non-negative matrix factorization", IEEE TPAMI
  differences:
    - Their Cauchy loss is truncated, and ours is not. Our schedule for the scale is our own.
    - Our salt is the data's brightest value; theirs is not known.
  where: {task: reconstruct, title: orl-crops, method: nmf, rank: 40}
  runs: {measured: {normalize: none}}
  figures:
    - {name: "Least squares, 20%", value: 20.30, where: &fifth {corrupt: "salt-pepper:0.2"}}
    - {name: "Correntropy, 20%", value: 12.18, where: *fifth, set: {loss: correntropy}}
    - {name: "Truncated Cauchy, 20%", value: 12.00, where: *fifth, set: {loss: cauchy}}
    - {name: "Least squares, 40%", value: 28.30, where: &more {corrupt: "salt-pepper:0.4"}}
    - {name: "Correntropy, 40%", value: 18.94, where: *more, set: {loss: correntropy}}
    - {name: "Truncated Cauchy, 40%", value: 12.35, where: *more, set: {loss: cauchy}}
