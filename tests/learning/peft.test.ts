/** Loads each family's export in the real PEFT, which needs Python and PyTorch, and so is not among the quick tests. */
import { execFileSync } from 'node:child_process'
import { join, resolve } from 'node:path'
import { expect, test } from 'vitest'
import { peerPython } from '../bench/peer-python.js'
import { Lora } from '../../src-main/models/adapters/lora'
import { writePeft } from '../../src-main/models/adapters/peft'
import { LanguageModel } from '../../src-main/models/language-model'
import { peftCommand } from '../../src-main/services/exports/transformers'
import { readRecorded, readRecording, RECORDED_RATE, RECORDED_RECIPE } from '../reference/recordings'
import { temporaryFolder } from '../support/app'
import { portablePath, relativeError, training } from '../support/engine'
import { TINY_MODELS } from '../support/models'
import { tinyVision, visionFixture } from '../support/vision'

test("an adapter that was trained here has the trainer's loss in PEFT, for every family", async () => {
  using folder = temporaryFolder()
  const ours: Record<string, number> = {}
  for (const name of TINY_MODELS) {
    const { path, adapter, example } = await readRecording(name)
    using model = await LanguageModel.load(path, portablePath.options)
    const lora = new Lora(model, adapter)
    using run = training(model, lora, [example], RECORDED_RECIPE)
    // A step's loss is that of the adapter as the step before left it.
    for await (const { step, loss } of run.steps(RECORDED_RATE)) {
      if (step === 9) await writePeft(join(folder.path, name), model.spec, lora.read(), name)
      ours[name] = loss!
    }
  }
  const script = resolve(import.meta.dirname, '../fixtures/scripts/score_exports.py')
  const output = execFileSync(peerPython(), ['-B', script, folder.path], { encoding: 'utf8' })
  const theirs = JSON.parse(output.trimEnd().split('\n').at(-1)!)
  for (const name of TINY_MODELS) expect.soft(theirs[name], name).toBeCloseTo(ours[name]!, 3)
})

test("the printed command gives SmolVLM training's prompt and logits, at the size where it sees a tile twice", async () => {
  using folder = temporaryFolder()
  const { model: path, folder: base, vision } = await tinyVision()
  // tests/reference/vision.test.ts holds the trainer to this recording.
  const { values, adapter } = await readRecorded('../vision/smolvlm.safetensors', path)
  using model = await LanguageModel.load(path, portablePath.options)
  const out = join(folder.path, 'adapter')
  await writePeft(out, model.spec, adapter, base)
  const script = `
import json, sys, peft, transformers, PIL.Image
${peftCommand(out, { base, textModule: undefined, vision })}
messages = [dict(role="user", content="Is <image> the sky, and <image> the grass?")]
text = processor.tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
inputs = inputs_of(text, [PIL.Image.open(path) for path in sys.argv[1:]])
tokens = [-1 if token == processor.image_token_id else token for token in inputs["input_ids"][0].tolist()]
print(json.dumps([tokens, model.float()(**inputs).logits[0, -1].tolist()]))`
  const pictures = ['tall.png', 'wide.png'].map(visionFixture)
  const output = execFileSync(peerPython(), ['-B', '-c', script, ...pictures], { encoding: 'utf8' })
  const [tokens, logits] = JSON.parse(output.trimEnd().split('\n').at(-1)!)
  expect(tokens).toEqual([...values.get('48/two/tokens')!])
  expect(relativeError(Float32Array.from(logits), values.get('48/two/logits')!)).toBeLessThan(1e-3)
})
