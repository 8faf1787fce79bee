/** Makes the templates that go with an exported language model, and checks the prompts that they give. */
import { readFile } from 'node:fs/promises'
import type { PromptCheck } from '../../contract/export'
import { isRawText } from '../../contract/methods'
import type { Output } from '../../contract/protocol'
import { traitsOf } from '../../contract/run-kinds'
import type { PromptJob, TemplateJob, trainerCalls } from '../../contract/workers/trainer'
import { readGguf } from '../../formats/gguf'
import { requiredContext } from '../../formats/long-rope'
import { modelfileFor } from '../../models/ollama/modelfile'
import { comparePrompts } from '../../models/serving/prompt-check'
import { servedTemplate } from '../../models/serving/served-template'
import { ChatFormat } from '../../tokenization/chat-format'
import { openTokenizer } from '../../tokenization/tokenizer'
import { CHAT_TEMPLATE, openVocabulary } from '../../tokenization/vocabulary'

export async function exportTemplates(job: TemplateJob): Promise<Output<typeof trainerCalls.exportTemplates>> {
  const { recipe, system, tools, ollama } = job
  using vocabulary = await openVocabulary(job.model, job)
  const [raw, isAgent] = [isRawText(recipe.method), traitsOf(recipe).hasEpisodes]
  const header = await readGguf(job.model)
  const model = { requiredContext: requiredContext(header), architecture: header.string('general.architecture') }
  const settings = { system, tools: tools ?? [], raw, isAgent, length: recipe.max_length, ...model }
  const { text: modelfile, warning } = ollama === undefined ? {} : modelfileFor(vocabulary, ollama, settings)
  if (raw) return { modelfile, warning }

  const format = new ChatFormat(vocabulary)
  // Where the Go template is inexact, Ollama should prefer this one, which it does only if this one handles tools.
  const offered = warning && tools?.length === 0 ? undefined : tools
  return {
    template: servedTemplate(format, { system, tools: offered, isAgent, forOllama: ollama !== undefined }),
    ending: vocabulary.controls.find(({ id, endsReply }) => id === format.endOfTurn && !endsReply)?.id,
    modelfile,
    warning,
  }
}

/** Each sample is sent as it was trained. One that has the run's system prompt is also sent without it. */
export async function checkPrompts(job: PromptJob): Promise<PromptCheck> {
  const { exported, system } = job
  const isMerged = 'model' in exported
  const source = isMerged
    ? (await readGguf(exported.model)).string(CHAT_TEMPLATE)!
    : await readFile(exported.template, 'utf8')
  using tokenizer = openTokenizer(isMerged ? exported.model : job.model)
  using vocabulary = job.samples.some(({ tokens }) => !tokens) ? await openVocabulary(job.model, job) : undefined
  const format = vocabulary && new ChatFormat(vocabulary)

  const expected = job.samples.flatMap(({ chat, tokens = format!.prompt(chat) }) => {
    const [first, ...messages] = chat.messages
    const hasDefault = first!.role === 'system' && first!.content === system && messages[0]?.role !== 'system'
    return [{ chat, tokens }, ...(hasDefault ? [{ chat: { ...chat, messages }, tokens }] : [])]
  })
  return comparePrompts(source, tokenizer, expected, job.vision)
}
