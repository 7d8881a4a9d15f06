name: accept-composed
data: weizmann-composed
methods:
  - {method: ptl-ltm, set: {simple: weizmann}}
  - {method: ptl-ltm, set: {simple: weizmann, memory: none, inputs: probabilities}}
  - {method: ptl-ltm, set: {simple: [weizmann, none]}, train: 1}
  - {method: raw, train: [null, 1]}
targets:
  - {of: {simple: weizmann, memory: lstm, train: none}, at_least: 90.0, above: {memory: none, inputs: probabilities}, by: 25}
  - {of: {simple: weizmann, train: 1}, above: {simple: none}}
