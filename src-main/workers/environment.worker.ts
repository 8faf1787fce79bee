/** Hosts one environment. */
import { environmentCalls, judgeCalls } from '../contract/workers/environment'
import { OpenEpisodes } from '../environments/open-episodes'
import { host } from './serve'
import { serveGuest } from './serve-guest'

const judge = host(judgeCalls)
const episodes = new OpenEpisodes(async (question) => (await judge.call('judge', question)).answer)

serveGuest(environmentCalls, episodes.handlers, () => episodes.close())
