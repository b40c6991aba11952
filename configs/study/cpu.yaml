# The OGAN paper's study with narrow 64-pixel networks, on the GRID corpus.
a: video/talker01
protected: 6
b: video/talker02
c: video/talker04
methods: [distorting, ogan, tremor, noise]
controls: [edges]
preset: standard
forger: swap/forger
narrow: true
iterations: [1500, 2250, 3000]
