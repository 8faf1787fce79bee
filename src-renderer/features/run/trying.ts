import type { Run } from '@contract/run'
import { Map, MessageSquare } from 'lucide-react'

/** The tab where what a run has learnt can be tried, and the words that lead there. */
export function wayToTry({ recipe }: Run) {
  return recipe.method === 'forecast'
    ? { tab: 'forecast', icon: Map, short: 'Maps', long: 'See its forecasts', ofStep: 'Maps of step' }
    : { tab: 'chat', icon: MessageSquare, short: 'Chat', long: 'Chat with it', ofStep: 'Chat with step' }
}
