/** Installs what is missing and builds what is stale. The test and benchmark commands start with it. */
import { setUp } from './setup/index.js'

await setUp()
