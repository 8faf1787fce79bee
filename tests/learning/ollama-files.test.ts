/** Tiny checkpoints that a real Ollama converts and stores, and what is exported from them, in that Ollama. */
import { execFile } from 'node:child_process'
import { cpSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'
import { writeMerged } from '../../src-main/models/adapters/merge'
import { LanguageModel } from '../../src-main/models/language-model'
import { Graph } from '../../src-main/tensor/graph'
import { Operations } from '../../src-main/tensor/operations'
import { openVocabulary } from '../../src-main/tokenization/vocabulary'
import { folderIn } from '../real/support'
import { openTestApp } from '../support/app'
import { eventually, type Line } from '../support/cli'
import { portablePath, randomAdapter, relativeError } from '../support/engine'
import { type Json, ModelFolder } from '../support/model-files'
import { startOllama } from '../support/ollama'

/** No two of these letters merge, so every tokenizer gives one token for each. */
const PROMPT = 'QZXJQKZVXJKQVZJXQKVZ'

/** Ollama 0.24's sliding window holds one token more than transformers', so these models get one that never slides. */
const WINDOW = { sliding_window: 64 }

function setText(folder: ModelFolder, fields: Json): ModelFolder {
  return folder.set('config.json', { text_config: { ...(folder.read('config.json').text_config as Json), ...fields } })
}
const gemma4 = (folder: ModelFolder) => setText(folder, { ...WINDOW, per_layer_config: undefined, global_head_dim: 16 })
const qwen35 = (folder: ModelFolder) => setText(folder, { full_attention_interval: 2 })

/** Each restates a tiny model's settings under the names that published checkpoints use, and that Ollama reads. */
const checkpoints: Record<string, (folder: ModelFolder) => unknown> = {
  // Ollama 0.24 gives the global base to every sixth layer, whatever the file says, and this model has two.
  gemma3: (folder) =>
    folder.set('config.json', { ...WINDOW, rope_parameters: undefined, rope_local_base_freq: 100, rope_theta: 100 }),
  gemma4,
  mistral3(folder) {
    const rope = { ...(folder.read('config.json').rope_parameters as Json), beta_fast: 32, beta_slow: 1 }
    folder.set('config.json', { rope_parameters: { ...rope, mscale: 1, mscale_all_dim: 1 } })
    const encoder = 'vision_tower.ln_pre.weight'
    return folder.wrap('mistral3', 'Mistral3ForConditionalGeneration', 'language_model.model.', encoder)
  },
  lfm2: (folder) => folder.set('config.json', { rope_theta: 1e6 }),
  lfm2moe: () => {},
  qwen2vl(folder) {
    const { text_config, ...outer } = folder.read('config.json')
    const rope = { rope_theta: 100, rope_scaling: { type: 'mrope', mrope_section: [2, 3, 3] } }
    folder.write('config.json', JSON.stringify({ ...(text_config as Json), ...outer, ...rope }))
  },
  qwen35,
  qwen35moe: async (folder) =>
    qwen35(
      await folder.wrap(
        'qwen3_5_moe',
        'Qwen3_5MoeForConditionalGeneration',
        'model.language_model.',
        'model.visual.merger.norm.weight',
      ),
    ),
  'gpt-oss'(folder) {
    const published = resolve(import.meta.dirname, '../fixtures/gpt-oss-mxfp4/model.safetensors')
    cpSync(published, join(folder.path, 'model.safetensors'))
    folder.set('config.json', {
      ...{ quantization_config: { quant_method: 'mxfp4' }, experts_per_token: 2, ...WINDOW },
      ...{ rope_theta: 100, rope_scaling_factor: 8, initial_context_length: 64 },
    })
  },
}

async function lastLogits(path: string, tokens: Int32Array): Promise<number[]> {
  using model = await LanguageModel.load(path, portablePath.options)
  using graph = new Graph(model.device)
  const tree = { tokens, positions: tokens.map((_, place) => place), ends: tokens.map(() => tokens.length) }
  const logits = await graph.evaluate(await model.logits(new Operations(graph), tree))
  return [...logits.slice(-logits.length / tokens.length)]
}

/** The five highest log-probabilities. */
function highest(logits: number[]): number[] {
  const total = Math.log(logits.reduce((sum, logit) => sum + Math.exp(logit), 0))
  return logits
    .map((logit) => logit - total)
    .sort((one, other) => other - one)
    .slice(0, 5)
}

test.for(Object.entries(checkpoints))('%s', async ([name, restate], context) => {
  const programs = folderIn('WHETSTONE_LLAMA_BIN', context)
  await using ollama = await startOllama(programs)
  await using app = openTestApp()
  const folder = new ModelFolder(join(app.folder, 'checkpoint'), name)
  await restate(folder)
  const create = (model: string, from: string) =>
    promisify(execFile)(join(programs, 'ollama'), ['create', model], {
      cwd: folder.write('Modelfile', `FROM ${from}`).path,
    })

  await create('base', '.')
  const offer = (await app.call('models.elsewhere', {})).offers.find(({ place }) => place === 'Ollama')!
  expect(offer).toMatchObject({ name: 'base:latest', problem: null })
  const theirs = await app.call('models.add', { source: offer.source })
  const ours = await app.call('models.add', { source: folder.path, quant: 'f32' })
  using vocabulary = await openVocabulary(ours.path)
  const tokens = Int32Array.from(vocabulary.tokenize(PROMPT, false))
  const before = await lastLogits(theirs.path, tokens)
  // Ollama stores 16 bits, for which ggml rounds the activations too.
  const error = relativeError(before, await lastLogits(ours.path, tokens))
  expect(error, 'against our own conversion').toBeLessThan(0.03)

  const merged = join(app.folder, 'merged.gguf')
  using model = await LanguageModel.load(theirs.path, portablePath.options)
  await writeMerged(merged, model, randomAdapter(model))
  await create('tuned', merged)
  // Ollama withholds a token that is only part of a character, and its probabilities too.
  const reply = await eventually(async () => {
    const options = { temperature: 5, num_predict: 1, num_thread: 1 }
    const sampled = await ollama.generate('tuned', {
      prompt: PROMPT,
      raw: true,
      logprobs: true,
      top_logprobs: 5,
      options,
    })
    expect(sampled.logprobs).toBeDefined()
    return sampled
  })
  expect(reply.prompt_eval_count).toBe(tokens.length)
  const served = reply.logprobs[0].top_logprobs.map(({ logprob }: Line) => logprob)
  const gapTo = (logits: number[]) =>
    Math.max(...highest(logits).map((value, place) => Math.abs(value - served[place])))
  const [tuned, untuned] = [gapTo(await lastLogits(merged, tokens)), gapTo(before)]
  await context.annotate(
    `Logits differ by ${error}. Ollama is ${tuned} from the tuned model, and ${untuned} from the base.`,
  )
  expect(tuned, 'in Ollama').toBeLessThan(Math.min(0.05, untuned / 3))
})
