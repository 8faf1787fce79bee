import { TemplateSettings } from '../contract/template-settings'
import { ChatFormat } from './chat-format'
import { withSettings } from './template-settings'
import type { Vocabulary } from './vocabulary'

/** One model's formats, for a worker that serves several runs. Each is made on first use, since raw text needs none. */
export class ChatFormats {
  private readonly known = new Map<string, ChatFormat>()

  constructor(private readonly vocabulary: Vocabulary) {}

  with(settings: TemplateSettings): ChatFormat {
    const key = JSON.stringify(TemplateSettings.parse(settings))
    if (!this.known.has(key)) this.known.set(key, new ChatFormat(withSettings(this.vocabulary, settings)))
    return this.known.get(key)!
  }
}
