import { afterAll, expect } from 'vitest'
import type { App } from '../../src-main/api/app'
import { isActive, type RunDetail } from '../../src-main/contract/run'
import { runFiles } from '../../src-main/runtime/run-files'
import { openTestApp } from './app'
import { eventually } from './cli'
import { tinyRecipe } from './recipes'

/** Opens an app for the whole test file, and returns helpers that start and await runs of the tiny model. */
export async function openRuns() {
  const app = openTestApp()
  afterAll(() => app.close())
  const recipe = await tinyRecipe(app.folder)

  const show = (run: string) => app.call('runs.show', { run })
  const start = async (changes = {}, host: App = app) =>
    (await host.call('runs.start', { recipe: { ...recipe, ...changes } })).run
  const until = (run: string, holds: (run: RunDetail) => boolean, interval?: number) =>
    eventually(async () => {
      const detail = await show(run)
      expect(holds(detail), JSON.stringify(detail.failure ?? detail.status)).toBe(true)
      return detail
    }, interval)
  const ended = (run: string) => until(run, ({ status }) => !isActive(status), 100)
  return {
    ...{ app, recipe, show, start, until, ended },
    filesOf: (run: string) => runFiles(app.home, run),
    train: async (changes = {}) => ended(await start(changes)),
    resume: async (run: string) => ended((await app.call('runs.resume', { run })).run),
  }
}

/** A run's steps without their times, which are all that may differ between two runs of one recipe. */
export const numbersOf = ({ metrics }: RunDetail) => metrics.map((step) => ({ ...step, seconds: 0 }))
