/** The commands that run an exported language model. */
import { PICTURE_MARK, type Vision } from '../../contract/picture'
import { MEDIA_MARKER } from '../../models/serving/media-marker'
import { sizeFlags } from './mmproj'
import { quote } from './shell'

/** The paths of the files that llama.cpp loads. `template` is for an adapter, which holds none. */
export interface LlamaCppFiles {
  model: string
  adapter?: string | undefined
  template?: string | undefined
  mmproj?: string | undefined
}

export interface LlamaCppSettings {
  contextSize: number | undefined
  system: string | undefined
  vision: Vision | undefined
  /** What most of the run's rows asked about their pictures. */
  question: string | undefined
}

const flags = (values: Record<string, string | number | undefined>) =>
  Object.entries(values).flatMap(([flag, value]) => (value ? [flag, quote(String(value))] : []))

/** Longer questions would make a command that nobody reads. */
const MAX_QUESTION_LENGTH = 500

/** The flags that ask the run's usual question about one picture. Without them, the program starts a chat. */
function requestFlags(question: string | undefined): string[] {
  if (question === undefined || question.length > MAX_QUESTION_LENGTH) return []
  const texts = (question.includes(PICTURE_MARK) ? question : PICTURE_MARK + question).split(PICTURE_MARK)
  return texts.length === 2 ? flags({ '--image': 'photo.jpg', '-p': texts.join(MEDIA_MARKER) }) : []
}

function loadingFlags({ model, adapter, mmproj }: LlamaCppFiles, { vision, contextSize }: LlamaCppSettings): string[] {
  const files = flags({ '-m': model, '--lora': adapter, '--mmproj': mmproj })
  return [...files, ...sizeFlags(vision!), ...flags({ '-c': contextSize }), '--jinja']
}

export function chatCommand(files: LlamaCppFiles, settings: LlamaCppSettings): string {
  const { model, adapter, template } = files
  const { contextSize, system, question } = settings
  if (!files.mmproj) {
    const words = { '-m': model, '--lora': adapter, '--jinja --chat-template-file': template }
    return ['llama-cli', ...flags({ ...words, '-c': contextSize, '-sys': system })].join(' ')
  }
  // This program has no flag for a template's file. The template gives the system prompt.
  const templateText = template ? ['--chat-template', `"$(cat ${quote(template)})"`] : []
  return ['llama-mtmd-cli', ...loadingFlags(files, settings), ...templateText, ...requestFlags(question)].join(' ')
}

/** Given only for a model that reads pictures. */
export function serverCommand(files: LlamaCppFiles, settings: LlamaCppSettings): string | undefined {
  if (!files.mmproj) return undefined
  return ['llama-server', ...loadingFlags(files, settings), ...flags({ '--chat-template-file': files.template })].join(
    ' ',
  )
}
