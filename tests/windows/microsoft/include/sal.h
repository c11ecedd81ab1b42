// The Windows SDK's annotations, which Wine's headers include and do not use.
#pragma once
