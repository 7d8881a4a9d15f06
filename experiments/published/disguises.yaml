- title: AR's disguises
  source: Yang, Zhang, Yang and Zhang, IEEE Transactions on Image Processing, 2013
  differences:
    - These are other methods (SRC and RRC), on 100 people at 83 × 60; our experiment uses 42 × 30.
  where: {data: ar, method: drnmf, kind: named, train: none}
  runs:
    drnmf in 4 × 2 blocks: {blocks: 4x2}
  figures:
    - {name: "SRC, sunglasses", value: 87.0, where: {split: sunglasses}}
    - {name: "SRC, scarf", value: 59.5, where: {split: scarf}}
    - {name: "RRC, sunglasses", value: 100, where: {split: sunglasses}}
    - {name: "RRC, scarf", value: 97.5, where: {split: scarf}}
