# The three tables for the handcrafted systems and the shipped detector, in a few minutes:
#   faceward morph PHOTOS -o morphs
#   faceward mad evaluate morph/tables/quick
datasets:
  whole: {paths: morphs, tools: [whole]}
  spliced: {paths: morphs, tools: [spliced]}
  deep: {paths: morphs, tools: [deep]}
systems: [fourier, "lbp:all", shipped]
fusion: {train: whole, calibrate: spliced}
output: faceward-mad
