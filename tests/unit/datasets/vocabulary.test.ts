import fc from 'fast-check'
import { afterAll, expect, test } from 'vitest'
import { readGguf, writeGguf } from '../../../src-main/formats/gguf'
import { openLlama, tokenizerOf } from '../../../src-main/sampling/node-llama'
import { openVocabulary, vocabularyOf } from '../../../src-main/tokenization/vocabulary'
import { tinyModel } from '../../support/models'
import { scratchFiles } from './scratch'
import { writeByteLevel, writeSentencePiece } from './templates'

const file = scratchFiles()
await writeByteLevel(file('bytes'))
await writeSentencePiece(file('pieces'))
const llama = await openLlama(false)
afterAll(() => llama.dispose())

const part = fc.oneof(
  fc.string({ unit: 'binary', maxLength: 4 }),
  fc.constantFrom(' ', '  ', '\n', '\0', '\ud800', 'b', ' b', '<s>', '</s>', '<|im_end|>'),
)
const texts = fc.array(part).map((parts) => parts.join(''))

test.each([
  ['byte-level BPE', file('bytes')],
  ['SentencePiece', file('pieces')],
  ['a converted model', await tinyModel()],
])('training and chat read %s alike', async (kind, path) => {
  using training = await openVocabulary(path)
  // `llama.dispose` never returns if a model was garbage-collected without being disposed of.
  await using model = await llama.loadModel({ modelPath: path, vocabOnly: true })
  const chat = vocabularyOf(await readGguf(path), tokenizerOf(model))
  expect(JSON.stringify(training, null, 1)).toBe(JSON.stringify(chat, null, 1))
  const controls = training.controls.map(({ id }) => id)
  expect(training.detokenize(controls, [])).toBe(training.controls.map(({ text }) => text).join(''))
  fc.assert(
    fc.property(texts, fc.boolean(), (text, continuing) => {
      const tokens = training.tokenize(text, continuing)
      expect(tokens).toEqual(chat.tokenize(text, continuing))
      expect(training.detokenize(tokens, controls)).toBe(chat.detokenize(tokens, controls))
      // node-llama-cpp's `trimLeadingSpace` keeps the added space before a line break, so that case is not compared.
      const trims = continuing && kind === 'SentencePiece'
      if (!trims || !text.startsWith('\n'))
        expect(tokens).toEqual(model.tokenize(text, false, trims ? 'trimLeadingSpace' : undefined))
    }),
    { seed: 1, numRuns: 300 },
  )
})

test.each(['', 'b', ' b', '\nb', '\n'])('SentencePiece adds no space to the continuation %j', async (text) => {
  using vocabulary = await openVocabulary(file('pieces'))
  const before = vocabulary.tokenize('a', false)
  expect(vocabulary.detokenize(vocabulary.tokenize(text, true), before)).toBe(text)
})

test('a vocabulary that is closed throws, and does not read freed memory', async () => {
  using vocabulary = await openVocabulary(file('bytes'))
  vocabulary[Symbol.dispose]()
  expect(() => vocabulary.tokenize('a', false)).toThrow('closed')
})

test.each([
  ['no tokens', {}, 'it has no vocabulary'],
  ['an unknown tokenizer', { 'tokenizer.ggml.tokens': { type: 'string', value: ['a'] } }, "unknown tokenizer: 'new'"],
] as const)('a file with %s is refused with the reason', async (name, more, reason) => {
  const text = (value: string) => ({ type: 'string', value }) as const
  await writeGguf(
    file(name),
    { 'general.architecture': text('llama'), 'tokenizer.ggml.model': text('new'), ...more },
    [],
  )
  await expect(openVocabulary(file(name))).rejects.toMatchObject({
    code: 'bad_model',
    message: expect.stringContaining(reason),
  })
})
