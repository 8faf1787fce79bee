/** Real datasets, written by others. */
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { inspect } from '../../src-main/datasets/inspect'
import { sharedFolder } from './support'

/** The kind, the rows, and those that cannot be used. */
const expected = {
  'preference/alpaca_with_preference.json': ['pairs', 1100, 6],
  'preference/trl_dpo_sample.jsonl': ['pairs', 8, 0],
  'prompts/gsm8k_test.jsonl': ['chat', 1319, 0],
  'prompts/gsm8k_train.jsonl': ['chat', 7473, 0],
  'prompts/gsm8k_verl_test.parquet': ['tasks', 1319, 0],
  'prompts/mgsm_en.tsv': ['chat', 250, 0],
  'sft/alpaca_instruction-data.json': ['chat', 1100, 0],
  'sft/ms-swift_alpaca.csv': ['chat', 3, 0],
  'sft/sharegpt_dummy_conversation.json': ['chat', 500, 0],
  'text/tinyshakespeare.txt': ['text', 1, 0],
  'tools/openai_stock_toolcall_training.jsonl': ['chat', 86, 0],
  'tools/sharegpt_glaive_toolcall_en_demo.json': ['chat', 300, 0],
}

test('each loads as its kind, with all its rows, and with no help', async (context) => {
  const folder = join(sharedFolder(context), 'data')
  const found: Record<string, unknown> = {}
  for (const group of ['preference', 'prompts', 'sft', 'text', 'tools']) {
    for (const name of readdirSync(join(folder, group))) {
      const { kind, rows, rejected } = await inspect({ path: join(folder, group, name) })
      found[`${group}/${name}`] = [kind, rows, rejected.length]
    }
  }
  expect(found).toMatchObject(expected)
})
