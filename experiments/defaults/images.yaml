name: defaults
description: Each default of the image methods beside its neighbours, on the development sets.
data: [{data: digits, repeats: 3}, {data: yale, repeats: 10}, {data: pie, train: 5, repeats: 2}]
methods:
  - {method: dsnmf, set: {lam: [0.03, 0.1, 0.3, 1, 3]}}
  - {method: dsnmf, set: {beta: [0, 0.3, 0.9]}}
  - {method: dsnmf, set: {mu: [0, 0.03]}}
  - {method: dsnmf, set: {neighbours: [5, 10]}}
  - {method: gnmf, set: {lam: [0.003, 0.03, 0.1, 1]}}
  - {method: ndmf, set: {beta: [0.1, 0.3, 0.8]}}
  - {method: nedmf, set: {gamma: [1, 3, 10, 30], delta: [0.01, 0.03, 0.3]}}
  - {method: dnmf, set: {gamma: [0.1, 1, 10], delta: [0, 0.003, 0.03]}}
  - {method: drnmf, set: {alpha: [0.1, 1, 10]}}
  - {method: deep-drnmf, set: {grid: [1x1, 2x2, 4x4]}}
  - {method: [cf, dmnmf], encoder: [pinv, regression]}
  - raw
