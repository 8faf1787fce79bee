/** Loads a reward model's export in the real PEFT, which needs Python and PyTorch. */
import { execFileSync } from 'node:child_process'
import { expect, test } from 'vitest'
import { peerPython } from '../bench/peer-python.js'
import { withoutBf16 } from '../support/engine'
import { TINY_LLAMA } from '../support/models'
import { writePairs } from '../support/recipes'
import { openRuns } from '../support/runs'

const { app, train } = await openRuns()

test("the printed command and the model card's advice give the scores of `predict`", async () => {
  const data = writePairs(app.folder)
  const { run } = await train({ model: TINY_LLAMA, quant: 'f32', method: 'reward', data, ...withoutBf16 })
  const { preview } = await app.call('predictions.create', { target: run, data, map: { answer: 'chosen' } })
  const { path, command } = await app.call('exports.create', { run })
  // By default the head would be rounded to the checkpoint's 16 bits.
  const inFloat32 = command.replace(/\)$/, ', dtype=torch.float32)')
  const script = `
import json, sys, peft, torch, transformers
${inFloat32}
tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
tokenizer.chat_template = open(sys.argv[2] + "/chat_template.jinja").read()
def score(row):
    messages = [dict(role="user", content=row["prompt"]), dict(role="assistant", content=row["reply"])]
    text = tokenizer.apply_chat_template(messages, tokenize=False)
    text = text[: text.rindex(tokenizer.eos_token) + len(tokenizer.eos_token)]
    return model(**tokenizer(text, add_special_tokens=False, return_tensors="pt")).logits.item()
print(json.dumps([score(row) for row in json.loads(sys.argv[3])]))`
  const output = execFileSync(peerPython(), ['-B', '-c', script, TINY_LLAMA, path, JSON.stringify(preview)], {
    encoding: 'utf8',
  })
  const theirs = JSON.parse(output.trimEnd().split('\n').at(-1)!)
  expect(new Set(theirs).size).toBe(20)
  expect(theirs).toEqual(preview.map(({ score }) => expect.closeTo(score!, 3)))
})
