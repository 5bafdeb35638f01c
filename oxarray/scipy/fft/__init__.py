"""`scipy.fft` for oxarray's arrays."""

from oxarray.scipy.fft.cosine_sine import dct, dctn, dst, dstn, idct, idctn, idst, idstn
from oxarray.scipy.fft.fourier import (
    fft,
    fft2,
    fftn,
    hfft,
    hfft2,
    hfftn,
    ifft,
    ifft2,
    ifftn,
    ihfft,
    ihfft2,
    ihfftn,
    irfft,
    irfft2,
    irfftn,
    rfft,
    rfft2,
    rfftn,
)
from oxarray.scipy.fft.frequencies import fftfreq, fftshift, ifftshift, rfftfreq
from oxarray.scipy.support import namespace as _namespace

__getattr__, __dir__ = _namespace.remaining_names(__name__)
