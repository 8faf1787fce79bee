/** GRPO teaches the real SmolVLM to read numbers that a hand signs, from rewards alone. */
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { sharedFolder } from '../real/support'
import { writeLines } from '../support/agents'
import { openTestApp } from '../support/app'
import { resultOf, settings } from '../support/cli'

const DIGITS = ['1', '2', '3', '4', '5']
const prompt = 'How many fingers are held up? Answer with one digit.'
const mean = (values: number[]) => values.reduce((sum, value) => sum + value, 0) / values.length

test('grpo raises the held-out reward on photos, and sampler and trainer agree', async (context) => {
  const photos = join(sharedFolder(context), 'jobs', 'signs_train')
  await using app = openTestApp()
  const tasksIn = (from: number, to: number) =>
    writeLines(
      app.folder,
      DIGITS.flatMap((answer) =>
        readdirSync(join(photos, answer))
          .sort()
          .slice(from, to)
          .map((name) => ({ prompt, image: join(photos, answer, name), answer })),
      ),
    )
  // The rate falls, so that the last few steps cannot undo what the others have taught.
  const recipe = {
    ...{ method: 'grpo', model: process.env.WHETSTONE_SMOLVLM ?? 'HuggingFaceTB/SmolVLM-256M-Instruct' },
    ...{ data: tasksIn(0, 12), eval_data: tasksIn(12, 30), mode: 'sync', max_new_tokens: 6 },
    ...{ group_size: 16, batch_size: 80, max_steps: 48, eval_every: 48, learning_rate: 2.5e-4, schedule: 'linear' },
    // On 4-bit weights llama.cpp rounds its activations, and that gap would hide a small fault in reading pictures.
    sampler_weights: 'f16',
  }
  const { run, status, before, after } = await resultOf(app.home.root, 'train', ...settings(recipe))
  const { metrics } = await app.call('runs.show', { run })
  const gaps = metrics.flatMap(({ mismatch }) => mismatch ?? [])
  const rewards = metrics.map(({ reward }) => reward!.toFixed(2)).join(' ')
  console.log(
    `Held-out reward ${before.reward} → ${after.reward}. Mismatch ${mean(gaps)}, at most ${Math.max(...gaps)}.\n${rewards}`,
  )

  expect(status).toBe('finished')
  // A reply that ignored the photo would earn 0.2. With 90 photos, the standard error is at most 0.06.
  expect(after.reward).toBeGreaterThan(Math.max(0.5, before.reward + 0.15))
  expect(gaps.length).toBeGreaterThan(metrics.length / 2)
  expect(mean(gaps)).toBeLessThan(0.02)
})
