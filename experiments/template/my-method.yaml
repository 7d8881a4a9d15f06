# My method against the field. Copy this file, and put in your own method and data; docs/tutorials/your-method.md walks through it.
description: The example plug-in against the usual comparators and controls, on the embedded digits.
data: digits
repeats: 20

# Each entry is one study. The first names your method as &mine, and the others refer to it as *mine.
methods:
  # Recognition. The digits at three sizes stand in for three data sets: list yours under data, and delete size.
  - method: [&mine ../../docs/examples/orthogonal.py, nmf, gnmf, onmf, pnmf, lnmf, sparse-nmf, nsnmf, lccf, controls]
    size: [8x8, 6x6, 4x4]

  # The size of the training set.
  - {method: [*mine, nmf, gnmf, onmf, controls], train: [5, 10, 20]}

  # Noise: recognition, and how well the clean images come back.
  - {method: [*mine, nmf, gnmf, onmf, controls], corrupt: [salt-pepper:0.1, salt-pepper:0.2]}
  - {method: [*mine, nmf, controls], task: reconstruct, corrupt: &noise [salt-pepper:0.1, salt-pepper:0.2]}
  - {method: nmf, loss: huber, task: reconstruct, corrupt: *noise}

  # Clustering: of random subsets of the classes, and with a few labels.
  - {method: [*mine, nmf, gnmf, onmf, lccf, symnmf, controls], task: cluster, classes: [2, 4, 6]}
  - {method: [*mine, nmf, constrained-nmf, controls], task: cluster, labelled: [0.02, 0.1, 0.3]}

  # Parameters: one gives a curve, and two a heat map.
  - {method: *mine, set: {lam: [0.01, 0.1, 1, 10]}, seed: 1}
  - {method: gnmf, set: {lam: [0.01, 0.1, 1, 10], neighbours: [2, 5, 10, 20]}, seed: 1}
