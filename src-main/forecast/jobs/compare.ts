import type { Comparison } from '../../contract/grid'
import type { InferenceJob } from '../../contract/workers/forecaster'
import { toPicture } from '../grids/describe'
import { FrameFile } from '../grids/frame-file'
import { forecasts } from '../scores'
import { openTrained } from './open'

/**
 * Returns pictures of one forecast and of the true frames. `job.start` is an index among the starting frames that have
 * true frames for the whole forecast.
 */
export async function compare(
  job: InferenceJob & Record<'channel' | 'start' | 'steps', number>,
  signal: AbortSignal,
): Promise<Comparison> {
  using frames = FrameFile.open(job.frames)
  using model = await openTrained(job)
  const { grid } = frames.contents
  const { input_steps } = model.architecture
  const longest = frames.starts(1).reduce((max, start) => Math.max(max, frames.runLength(start)), 0)
  const steps = Math.min(job.steps, longest - input_steps)
  const starts = frames.starts(input_steps + steps)
  const start = starts[Math.min(job.start, starts.length - 1)]!
  const draw = (frame: Float32Array) => toPicture(frame, grid, Math.min(job.channel, grid.channels.length - 1))

  const forecast = []
  for await (const [frame] of forecasts(model, frames, [start], steps, signal)) forecast.push(draw(frame!))
  const shown = Array.from({ length: steps + 1 }, (_, lead) => start + input_steps - 1 + lead)
  const labels = frames.timeline.labels()
  const times = shown.map((index) => labels[index % labels.length]!)
  return { grid, starts: starts.length, times, truth: shown.map((index) => draw(frames.read(index))), forecast }
}
