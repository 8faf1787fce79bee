/** Hash routing: the URL's fragment names the screen, so that Back, reloading and bookmarks all work. */
import { Store } from './store'

export const links = {
  wizard: '#/new',
  runs: '#/runs',
  datasets: '#/datasets',
  compare: '#/compare',
  models: '#/models',
  settings: '#/settings',
  overlay: (runs: string[]) => `#/overlay/${runs.join(',')}`,
  repeat: (run: string) => `#/repeat/${run}`,
  dataset: (id: string) => `#/data/${id}`,
  run: (run: string, tab?: string) => `#/runs/${run}${tab ? `/${tab}` : ''}`,
}

const segments = () => location.hash.split('/').slice(1)

/** The segments of the current route, such as `['runs', '<id>', 'chat']`. */
export const route = new Store(segments())
addEventListener('hashchange', () => route.set(segments()))

export function navigate(link: string): void {
  location.hash = link
}
