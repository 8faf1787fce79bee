import type { Method } from '@contract/methods'

/** How each method is put to a person: its name, what it does with their data, and what a row of that is called. */
export const methodWords: Record<Method, { name: string; learns: string; row: string }> = {
  sft: { name: 'Examples (SFT)', learns: 'give these answers to these prompts', row: 'example' },
  text: { name: 'Text', learns: 'write like this text', row: 'document' },
  dpo: { name: 'Preferences (DPO)', learns: 'prefer the better answer of each pair', row: 'pair' },
  kto: {
    name: 'Ratings (KTO)',
    learns: 'give more answers like the good ones, and fewer like the bad',
    row: 'rated answer',
  },
  grpo: { name: 'Agent (GRPO)', learns: 'get these tasks done', row: 'task' },
  agent_dpo: { name: 'Agent (DPO)', learns: 'get these tasks done', row: 'task' },
  forecast: { name: 'Forecaster', learns: 'forecast this field', row: 'window' },
}
