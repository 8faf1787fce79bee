import './api/no-eval'
import './styles/tokens.css'
import './styles/base.css'
import './styles/controls.css'
import './styles/surfaces.css'
import { QueryClientProvider } from '@tanstack/react-query'
import { Tooltip } from 'radix-ui'
import { StrictMode } from 'react'
import { createRoot } from 'react-dom/client'
import { ignoreRepeatedPresses } from './api/double-click'
import { queryClient } from './api/queries'
import { Shell } from './features/shell/Shell'
// This comes after the screens' own styles, which it overrides.
import './styles/narrow.css'

ignoreRepeatedPresses()

createRoot(document.getElementById('root')!).render(
  <StrictMode>
    <QueryClientProvider client={queryClient}>
      <Tooltip.Provider delayDuration={200}>
        <Shell />
      </Tooltip.Provider>
    </QueryClientProvider>
  </StrictMode>,
)
