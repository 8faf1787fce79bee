/** Gathers a model's tokenizer, special tokens and chat template, which transformers spreads over several files. */
import { z } from 'zod'
import { byteLevelVocabulary } from './byte-level'
import { faulty, parse, readBytes, readJson, readText, unsupported } from './folder'
import { bool, i32, type Metadata, type Plan, text, u32 } from './plan'
import { rankedPieceVocabulary } from './ranked-pieces'
import { mergedPieceVocabulary, sentencePieceVocabulary } from './sentencepiece'
import { nameForStripping } from './stripped-spaces'
import { AddedToken, type Token, TokenId, TokenizerFile, TokenType, type Vocabulary } from './vocabulary'

const Named = z.union([z.string(), z.object({ content: z.string() }).transform(({ content }) => content)]).nullish()
const NamedTokens = z.object({ bos_token: Named, eos_token: Named, unk_token: Named, pad_token: Named })

const Templates = z.object({
  chat_template: z.union([z.string(), z.array(z.object({ name: z.string(), template: z.string() }))]).nullish(),
})

const Settings = z.object({
  ...NamedTokens.shape,
  ...Templates.shape,
  add_bos_token: z.boolean().nullish(),
  add_eos_token: z.boolean().nullish(),
  add_prefix_space: z.boolean().nullish(),
  added_tokens_decoder: z.record(z.string().regex(/^\d+$/), AddedToken).default({}),
})
type Settings = z.infer<typeof Settings>

const Ids = z
  .union([z.int(), z.array(z.int())])
  .nullish()
  .transform((ids) => [ids ?? []].flat())
const NumberedTokens = z.object({ bos_token_id: Ids, eos_token_id: Ids, pad_token_id: Ids })
const GenerationConfig = NumberedTokens.extend({ suppress_tokens: Ids })
const ModelConfig = NumberedTokens.extend({ text_config: NumberedTokens.nullish() })

const Framing = z.object({ single: z.array(z.object({ SpecialToken: z.object({ id: z.string() }).optional() })) })

/** The SentencePiece score of added and padding tokens, low enough that merging never prefers them. */
const LOW_SCORE = -1000

/**
 * Every `tokenizer.` key of the GGUF file, and its name, which llama.cpp's tokenizer also reads. `size` is the number
 * of rows in the model's embedding.
 */
export async function tokenizerMetadata(
  folder: string,
  size: number,
  name = '',
  kind?: Plan['pieces'],
): Promise<Metadata> {
  const file = await readJson(folder, 'tokenizer.json', TokenizerFile)
  const settings = (await readJson(folder, 'tokenizer_config.json', Settings)) ?? Settings.parse({})
  const vocabulary = await readVocabulary(folder, file, kind)
  const templates = await readTemplates(folder, settings)
  const template = templates.get('default') ?? ''

  const addedTokens = await readAddedTokens(folder, file, settings)
  for (const [id, added] of addedTokens) {
    // Gemma's text-only sizes share a tokenizer with the others, but have no rows for its placeholders of media.
    if (id >= size && added.content.endsWith('_soft_token>')) continue
    // Some models forget to mark their chat tokens as special.
    const isControl = added.special || /^<[|｜].*[|｜]>$/.test(added.content)
    const type = isControl && !vocabulary.visible?.includes(added.content) ? TokenType.control : TokenType.userDefined
    vocabulary.tokens.set(id, { text: added.content, type, score: LOW_SCORE })
  }
  // llama.cpp matches and decodes user-defined tokens literally, so Gemma's runs of "▁" must become real spaces.
  for (const token of vocabulary.metadata['tokenizer.ggml.model']!.value === 'gpt2' ? [] : vocabulary.tokens.values()) {
    if (token.type === TokenType.userDefined) token.text = token.text.replaceAll('▁', ' ')
  }
  const tokens = fillRows(vocabulary.tokens, size)

  const metadata: Metadata = {
    'general.name': text(nameForStripping(name, [...addedTokens.values()], template)),
    'tokenizer.ggml.tokens': text(tokens.map((token) => token.text)),
    'tokenizer.ggml.token_type': { type: 'i32', value: tokens.map(({ type }) => type) },
    ...(await specialTokens(folder, { tokens, file, settings, template })),
    ...vocabulary.metadata,
  }
  if (!metadata['tokenizer.ggml.merges']) {
    metadata['tokenizer.ggml.scores'] = { type: 'f32', value: tokens.map(({ score }) => score ?? LOW_SCORE) }
    const addsSpace = settings.add_prefix_space
    if (typeof addsSpace === 'boolean') metadata['tokenizer.ggml.add_space_prefix'] = bool(addsSpace)
  }
  for (const [name, source] of templates) {
    metadata[name === 'default' ? 'tokenizer.chat_template' : `tokenizer.chat_template.${name}`] = text(source)
  }
  return metadata
}

async function readVocabulary(
  folder: string,
  file: TokenizerFile | undefined,
  kind: Plan['pieces'],
): Promise<Vocabulary> {
  if (file && file.model.type !== 'BPE') throw unsupported(`its tokenizer is ${file.model.type}, not BPE`)
  if (file && !file.model.byte_fallback) return byteLevelVocabulary(file)
  if (kind === 'ranked') return rankedPieceVocabulary(file)
  const original = await readBytes(folder, 'tokenizer.model')
  if (!file) {
    if (original) return sentencePieceVocabulary(original)
    throw faulty('there is neither a tokenizer.json nor a tokenizer.model', 'Save the tokenizer beside the model.')
  }
  const vocabulary = mergedPieceVocabulary(file)
  if (!original) return vocabulary
  // tokenizer.model has the scores that the model was trained with, but it goes stale when a vocabulary is edited. So
  // it is used only if its tokens agree with tokenizer.json.
  const { tokens } = sentencePieceVocabulary(original)
  const added = new Set(file.added_tokens.map(({ id }) => id))
  const agrees = [...vocabulary.tokens].every(([id, token]) => added.has(id) || tokens.get(id)?.text === token.text)
  return agrees ? { ...vocabulary, tokens } : vocabulary
}

async function readAddedTokens(folder: string, file: TokenizerFile | undefined, settings: Settings) {
  const added = new Map<number, AddedToken>()
  const oldest = (await readJson(folder, 'added_tokens.json', z.record(z.string().min(1), TokenId))) ?? {}
  for (const [content, id] of Object.entries(oldest)) added.set(id, AddedToken.parse({ content }))
  for (const token of file?.added_tokens ?? []) added.set(token.id, token)
  for (const [id, token] of Object.entries(settings.added_tokens_decoder)) added.set(Number(id), token)
  return added
}

/** The chat templates, by name. As in transformers, chat_template.jinja takes priority over tokenizer_config.json. */
async function readTemplates(folder: string, settings: Settings): Promise<Map<string, string>> {
  const found =
    (await readText(folder, 'chat_template.jinja')) ??
    settings.chat_template ??
    (await readJson(folder, 'chat_template.json', Templates))?.chat_template ??
    []
  if (typeof found === 'string') return new Map([['default', found]])
  return new Map(found.map(({ name, template }) => [name.replace(/\W/g, '_'), template]))
}

/** Lists one token for each row of the embedding. Embeddings are often padded, and spare rows get `[PAD<id>]`. */
function fillRows(tokens: Map<number, Token>, size: number): Token[] {
  const texts = new Set<string>()
  for (const [id, token] of tokens) {
    if (id >= size) {
      const hint = 'Resize the embeddings to fit the tokenizer, and save the model again.'
      throw faulty(`the token ${token.text} has id ${id}, but the model has only ${size} tokens`, hint)
    }
    // llama.cpp aborts on a vocabulary with duplicates.
    if (texts.has(token.text)) throw faulty(`the token ${token.text} has two ids`)
    texts.add(token.text)
  }
  return Array.from({ length: size }, (_, id) => tokens.get(id) ?? { text: `[PAD${id}]`, type: TokenType.unused })
}

interface Tokenizer {
  tokens: Token[]
  file: TokenizerFile | undefined
  settings: Settings
  template: string
}

async function specialTokens(folder: string, { tokens, file, settings, template }: Tokenizer): Promise<Metadata> {
  const older = await readJson(folder, 'special_tokens_map.json', NamedTokens)
  const model = await readJson(folder, 'config.json', ModelConfig)
  const generation = await readJson(folder, 'generation_config.json', GenerationConfig)
  const configs = [generation, model, model?.text_config]
  const idOf = (name: string | null | undefined) => {
    const id = tokens.findIndex((token) => token.text === name)
    return id < 0 ? undefined : id
  }
  const named = (key: keyof z.infer<typeof NamedTokens>) => idOf(settings[key] ?? older?.[key])
  const numbered = (key: keyof z.infer<typeof NumberedTokens>) =>
    configs.flatMap((config) => config?.[key] ?? []).filter((id) => tokens[id])

  // The special tokens that tokenizer.json's post-processor puts before and after every text.
  const framing = file?.post_processor.find(({ type }) => type === 'TemplateProcessing')
  const frame = framing ? parse('the post-processor of tokenizer.json', Framing, framing).single : []
  const [opener, closer] = [frame[0], frame.at(-1)].map((item) => idOf(item?.SpecialToken?.id))

  const bos = opener ?? named('bos_token') ?? numbered('bos_token_id')[0]
  const eos = named('eos_token') ?? numbered('eos_token_id')[0]
  if (eos === undefined) throw faulty('no file names an end-of-text token', 'Set "eos_token_id" in config.json.')
  // GGUF has room for two more stop tokens: the end of a turn, and the end of a message.
  // Phi-3 also lists the token that opens a reply, which must not be taken for the one that ends it.
  const stops = numbered('eos_token_id').filter((id) => id !== eos && tokens[id]!.text !== '<|assistant|>')
  const isEom = (id: number) => tokens[id]!.text.includes('eom')
  const eot = stops.find((id) => template.includes(tokens[id]!.text) && !isEom(id))
  const eom = stops.find(isEom) ?? stops.find((id) => id !== eot)
  const padding = named('pad_token') ?? numbered('pad_token_id')[0]

  // Both flags are always written, because llama.cpp's defaults depend on the kind of tokenizer.
  const addsBos = settings.add_bos_token ?? (file ? opener !== undefined : true)
  const metadata: Metadata = {
    'tokenizer.ggml.add_bos_token': bool(addsBos && bos !== undefined),
    'tokenizer.ggml.add_eos_token': bool(settings.add_eos_token ?? closer === eos),
  }
  for (const [role, id] of Object.entries({ bos, eos, eot, eom, padding, unknown: named('unk_token') })) {
    if (id !== undefined) metadata[`tokenizer.ggml.${role}_token_id`] = u32(id)
  }
  // llama.cpp's programs never sample these. Gemma 4 12B lists some.
  const suppressed = generation?.suppress_tokens.filter((id) => tokens[id]) ?? []
  if (suppressed.length > 0) metadata['tokenizer.ggml.suppress_tokens'] = i32(suppressed)
  return metadata
}
