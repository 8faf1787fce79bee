/** Loads each family's export in the real PEFT, which needs Python and PyTorch, and so is not among the quick tests. */
import { execFileSync } from 'node:child_process'
import { join, resolve } from 'node:path'
import { expect, test } from 'vitest'
import { peerPython } from '../bench/peer-python.js'
import { Lora } from '../../src-main/models/adapters/lora'
import { writePeft } from '../../src-main/models/adapters/peft'
import { LanguageModel } from '../../src-main/models/language-model'
import { readRecording, RECORDED_RATE, RECORDED_RECIPE } from '../reference/recordings'
import { temporaryFolder } from '../support/app'
import { portablePath, training } from '../support/engine'
import { TINY_MODELS } from '../support/models'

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
