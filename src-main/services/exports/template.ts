/** The file that carries a run's chat template beside an adapter, which has no place for one inside. */
import { CARD_MARK } from './card'

/** The name by which transformers knows a chat template. */
export const PEFT_TEMPLATE = 'chat_template.jinja'

export const templateBeside = (adapter: string) => `${adapter}.jinja`

/** Starts a template with a comment that tells it from a file of the user's own, which is never overwritten. */
export const markedTemplate = (template: string) => `{# ${CARD_MARK}. #}\n${template}`
