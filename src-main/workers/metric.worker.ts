/** Runs a user's own metric, which is the default export of a JavaScript or TypeScript module. */
import { inspect } from 'node:util'
import { createJiti } from 'jiti'
import { WhetstoneError } from '../contract/errors'
import { METRIC_SECONDS, metricCalls, type MetricInput } from '../contract/workers/metric'
import { withTimeout } from '../runtime/watchdog'
import { serveGuest } from './serve-guest'

const HINT = 'Its default export must be a function that takes `{ prompt, answer, reply }` and returns 0 to 1.'

const failure = (path: string, fault: string) =>
  new WhetstoneError('scoring_failed', `The metric ${path} ${fault}`, HINT)
const firstLine = (error: unknown) =>
  (error instanceof Error ? error.message : inspect(error)).split('\n')[0]!.slice(0, 300)

type Metric = (row: MetricInput) => unknown
const loaded = new Map<string, Metric>()

async function load(path: string): Promise<Metric> {
  const metric = await withTimeout(METRIC_SECONDS, 'It', () =>
    createJiti(path, { fsCache: false }).import(path, { default: true }),
  ).catch((error: unknown) => {
    throw failure(path, `could not be loaded: ${firstLine(error)}`)
  })
  if (typeof metric !== 'function') throw failure(path, 'has no function as its default export.')
  loaded.set(path, metric as Metric)
  return metric as Metric
}

serveGuest(metricCalls, {
  async measure({ path, row }) {
    const metric = loaded.get(path) ?? (await load(path))
    const subject = `the reply ${JSON.stringify(row.reply.slice(0, 60))}`
    const given = await withTimeout(METRIC_SECONDS, 'It', () => metric(row)).catch((error: unknown) => {
      throw failure(path, `failed on ${subject}: ${firstLine(error)}`)
    })
    const value = typeof given === 'boolean' ? Number(given) : given
    if (typeof value === 'number' && value >= 0 && value <= 1) return { value }
    throw failure(path, `gave ${firstLine(given)} for ${subject}, which is not a number from 0 to 1.`)
  },
})
