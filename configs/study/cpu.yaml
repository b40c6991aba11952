# The OGAN paper's study with narrow 64-pixel networks, on the GRID corpus.
a: video/talker01
protected: 6
b: video/talker04
c: video/talker05
methods: [ogan, distorting]
controls: [noise, edges]
preset: standard
forger: swap/scratch
narrow: true
iterations: [1500, 2250, 3000]
