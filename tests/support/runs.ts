import { afterAll, expect } from 'vitest'
import type { App } from '../../src-main/api/app'
import { isActive, type Run, type RunDetail } from '../../src-main/contract/run'
import { runFiles } from '../../src-main/runtime/run-files'
import { currentRun } from '../../src-main/services/runs/orphans'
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
  /** Polls the run's row alone, since reading all its steps that often would slow the run down. */
  async function until(run: string, holds: (run: Run) => boolean, interval?: number) {
    await eventually(() => {
      const row = currentRun(app.context, run)
      expect(holds(row), JSON.stringify(row.failure ?? row.status)).toBe(true)
    }, interval)
    return show(run)
  }
  const ended = (run: string) => until(run, ({ status }) => !isActive(status))
  return {
    ...{ app, recipe, show, start, until, ended },
    filesOf: (run: string) => runFiles(app.home, run),
    train: async (changes = {}) => ended(await start(changes)),
    resume: async (run: string) => ended((await app.call('runs.resume', { run })).run),
  }
}

/** A run's steps without their times, which are all that may differ between two runs of one recipe. */
export const numbersOf = ({ metrics }: RunDetail) => metrics.map((step) => ({ ...step, seconds: 0 }))
