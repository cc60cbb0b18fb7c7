"""Copy-paste of ships onto real backgrounds: matting, placement, relighting and blending."""
