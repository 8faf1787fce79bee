/** How the app shows each kind of run: its tabs, its units and its words. */
import { isRewardModel, Method, type RunKindName } from '@contract/methods'
import { runKindName, type RunKindTraits, traitsOf } from '@contract/run-kinds'
import { ListOrdered, type LucideIcon, Map, MessageSquare } from 'lucide-react'

export type RunTab = 'results' | 'training' | 'episodes' | 'chat' | 'use' | 'forecast' | 'checkpoints' | 'details'

interface RunKindView {
  /** The tabs of a run's page, in order. */
  tabs: RunTab[]
  /**
   * The tab where the trained model can be tried, with the icon and the labels of the links that lead there. `ofStep` is
   * left out if the tab cannot use an earlier checkpoint.
   */
  tryIt: { tab: RunTab; icon: LucideIcon; short: string; long: string; ofStep?: string }
  /** The heading above the counts of the run's training and held-out data. */
  dataTitle: string
  /** Completes "Learning from …". */
  learnsFrom: string
  /** Completes "It shows … as the model learns", in place of a chart that has no points yet. */
  chartShows: string
  /** The label of the button that stops the wizard from continuing an earlier run of this kind. */
  startOver: string
}

const chat = {
  tab: 'chat',
  icon: MessageSquare,
  short: 'Chat',
  long: 'Chat with it',
  ofStep: 'Chat with step',
} as const

const views: Record<RunKindName, RunKindView> = {
  offline: {
    tabs: ['results', 'training', 'chat', 'use', 'checkpoints', 'details'],
    tryIt: chat,
    dataTitle: 'Examples',
    learnsFrom: 'your examples',
    chartShows: 'the loss, which should fall',
    startOver: 'Start from a model instead',
  },
  rl: {
    tabs: ['training', 'episodes', 'chat', 'use', 'checkpoints', 'details'],
    tryIt: chat,
    dataTitle: 'Tasks',
    learnsFrom: 'its episodes',
    chartShows: 'the reward, which should rise',
    startOver: 'Start from a model instead',
  },
  forecast: {
    tabs: ['training', 'forecast', 'checkpoints', 'details'],
    tryIt: { tab: 'forecast', icon: Map, short: 'Maps', long: 'See its forecasts', ofStep: 'Maps of step' },
    dataTitle: 'Windows',
    learnsFrom: 'your data',
    chartShows: 'the loss, which should fall',
    startOver: 'Start afresh instead',
  },
}

/** A reward model writes nothing, so there is no chat with it. */
const ofRewardModel: Partial<RunKindView> = {
  tabs: ['training', 'use', 'checkpoints', 'details'],
  tryIt: { tab: 'use', icon: ListOrdered, short: 'Score', long: 'Score a file' },
  learnsFrom: 'your pairs',
  chartShows: 'the accuracy, which should rise',
}

/** Whether a run's model writes replies, and so can be compared with others and served. */
export const writesReplies = (recipe: { method?: unknown }) => viewOf(recipe).tabs.includes('chat')

/** Returns the display settings for a recipe's kind of run, merged with the traits that the main process also uses. */
export function viewOf(recipe: { method?: unknown }): RunKindView & RunKindTraits {
  const scores = isRewardModel(Method.safeParse(recipe.method).data)
  return { ...traitsOf(recipe), ...views[runKindName(recipe)], ...(scores && ofRewardModel) }
}
