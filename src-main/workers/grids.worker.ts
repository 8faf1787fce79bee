/** Reads gridded data, off the host's own thread. */
import { totalmem } from 'node:os'
import { gridCalls } from '../contract/workers/grids'
import { inspect, offer, picture, summarize } from '../forecast/grids/describe'
import { extractScored } from '../forecast/grids/scored-frames'
import { simulate } from '../forecast/grids/simulation'
import { plan, prepare } from '../forecast/grids/split'
import { extractLast } from '../forecast/grids/starting-frames'
import { serve } from './serve'

const memory = Math.min(totalmem(), process.constrainedMemory() || Infinity)

serve(gridCalls, {
  simulate: ({ out }, call) => simulate(out, call).then(() => ({})),
  inspect: ({ path }, call) => inspect(path, call),
  offer,
  summarize: (source, call) => summarize(source, memory, call),
  picture: ({ channel, time, ...source }) => picture(source, channel, time),

  async plan({ recipe, card }, call) {
    const { grid, windows, bytes } = await plan(recipe, card, memory, call)
    return { grid, windows, bytes }
  },
  prepare: ({ recipe, card, ...out }, call) => prepare(recipe, card, memory, out, call),
  extractScored,
  extractLast,
})
