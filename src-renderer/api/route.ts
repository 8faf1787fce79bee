/** The screen is named by the address's fragment, so that Back, reloading and bookmarks all work. */
import { Store } from './store'

export const links = {
  wizard: '#/new',
  runs: '#/runs',
  compare: '#/compare',
  models: '#/models',
  settings: '#/settings',
  overlay: (runs: string[]) => `#/overlay/${runs.join(',')}`,
  repeat: (run: string) => `#/repeat/${run}`,
  dataset: (id: string) => `#/data/${id}`,
  run: (run: string, tab?: string) => `#/runs/${run}${tab ? `/${tab}` : ''}`,
}

const segments = () => location.hash.split('/').slice(1)

/** Such as `['runs', '<id>', 'chat']`. */
export const route = new Store(segments())
addEventListener('hashchange', () => route.set(segments()))

export function navigate(link: string): void {
  location.hash = link
}
