# Pretrains a forecaster on the built-in simulation. Add `data` to train on a NetCDF file or a folder.
# Then fine-tune it on longer rollouts: whetstone train --set from=RUN --set rollout_steps=4 --set max_steps=100
method: forecast
