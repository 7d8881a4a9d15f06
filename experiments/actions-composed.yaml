description: >
  Composed chains of three Weizmann actions, whose classes differ in order: PTL-LTM with and without transfer
  (simple=weizmann) and memory, on all training chains and on one of each class.
data: weizmann-composed
train: [null, 1]
methods:
  - {method: ptl-ltm, set: {simple: weizmann}}
  - {method: ptl-ltm, set: {simple: weizmann, memory: none, inputs: probabilities}, train: [null]}
  - {method: ptl-ltm, train: 1}
  - controls
