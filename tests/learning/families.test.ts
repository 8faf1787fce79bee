/** Whole runs of every method on every tiny model, through the workers that a user's runs have. */
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import type { RunDetail } from '../../src-main/contract/run'
import { lettersRecipe } from '../support/agents'
import { withoutBf16 } from '../support/engine'
import { TINY_MODELS, tinyModel } from '../support/models'
import { writeLabelled, writePairs } from '../support/recipes'
import { numbersOf, openRuns } from '../support/runs'

const { app, recipe, start, until, ended, resume } = await openRuns()
const letters = { ...lettersRecipe(app.folder), max_steps: 2 }
const prose = join(app.folder, 'prose.txt')
writeFileSync(prose, 'The plane shaves the board, and the saw cuts it. '.repeat(60))

function expectToLearn({ before, after }: RunDetail): void {
  expect(after!.loss).toBeLessThan(before!.loss)
}

describe.each(TINY_MODELS)('%s', (name) => {
  const fieldsOf = async (changes: object) => ({ model: await tinyModel('f32', name), ...withoutBf16, ...changes })
  async function train(changes: object): Promise<RunDetail> {
    const run = await ended(await start(await fieldsOf(changes)))
    expect(run.status, JSON.stringify(run.failure)).toBe('finished')
    return run
  }

  test('sft on 8-bit weights is estimated, scored on its task, and exported', async () => {
    const changes = { model: await tinyModel('q8_0', name), metrics: null, epochs: 2 }
    const estimate = await app.call('runs.estimate', { recipe: { ...recipe, ...changes } })
    expect(estimate).toMatchObject({ steps: 8, warnings: [] })
    const run = await train(changes)
    expectToLearn(run)
    expect(run.warnings.join()).not.toMatch(/could not be scored/)
    const { check } = await app.call('exports.create', { run: run.run, format: 'peft' })
    expect(check.exported_loss).toBe(check.trained_loss)
  })

  test.each([
    ['dpo', writePairs(app.folder), Math.LN2],
    ['kto', writeLabelled(app.folder), 0.5],
  ])('%s starts at its neutral loss, and lowers it', async (method, data, neutral) => {
    const run = await train({ method, data, learning_rate: 0.001 })
    expect(run.metrics[0]!.loss).toBeCloseTo(neutral, 5)
    expectToLearn(run)
  })

  test('pretraining from random weights resumes exactly, and llama.cpp runs the result', async () => {
    const changes = { method: 'text', data: prose, tuning: 'full', init: 'random', rank: null, max_length: 24 }
    const long = { ...changes, batch_size: 1, epochs: 10, max_steps: 60, checkpoint_every: 5 }
    const unbroken = await train(long)
    expect(unbroken.after!.loss).toBeLessThan(unbroken.before!.loss / 2)

    const run = await start(await fieldsOf(long))
    await until(run, ({ steps }) => steps > 0, 5)
    await app.call('runs.pause', { run })
    expect((await ended(run)).status).toBe('paused')
    expect(numbersOf(await resume(run))).toEqual(numbersOf(unbroken))

    const messages = [{ role: 'user' as const, content: 'The plane shaves the' }]
    expect((await app.call('chat.reply', { target: run, messages, temperature: 0, max_tokens: 4 })).text).not.toBe('')
  })

  test("grpo's samplers agree with its trainer, on a dequantized copy of the model", async () => {
    const { metrics } = await train({ ...letters, model: await tinyModel('q8_0', name), sampler_weights: 'f16' })
    for (const { mismatch } of metrics) expect(mismatch).toBeLessThan(0.02)
    expect(metrics[0]!.grad_norm).toBeGreaterThan(0)
  })

  test('agent_dpo is estimated, and starts at ln 2', async () => {
    const changes = await fieldsOf({ ...letters, method: 'agent_dpo', round_tasks: 4, batch_size: 2 })
    expect((await app.call('runs.estimate', { recipe: { ...recipe, ...changes } })).estimated_mb).toBeGreaterThan(450)
    const { metrics } = await train(changes)
    expect(metrics[0]!.loss).toBeCloseTo(Math.LN2, 5)
  })
})
