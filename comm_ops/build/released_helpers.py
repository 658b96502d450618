"""Our helper files as release 389723d hashed them into the records of its packages.

An upgrade of comm-ops changes no project's sources, so it leaves the project's packages fresh.
"""

ASCENDC = {"fused_tiling.h": "31f2b9357b01980ecc63fafaa60008b1f63c1ce141400fc8c506e3b6ac940180"}
CPU = {
    "checks.cpp": "6cd86d49f583cf5a6371d059378b91d48812e4160a10ddab3b109b1547486d67",
    "checks.h": "d734c6d7b6d5a4bfd68f081a6d35d1673a5147cf3f0c688dc568cfa6a3364f6d",
    "kernel.cpp": "643938346015fabe97b6b2e952bd5e36c5b9b83623113228134f23ee948b4431",
    "kernel.h": "8f0ded349cee43f34669b763efa6007bfbdfd76bddba40dd3f36b1e100178027",
    "matmul/mailbox.cpp": "d1f97f05774162446f7d8182173add7cf61db4dcdf13e4eaebc3e1737b7cacc2",
    "matmul/mailbox.h": "8853914a85452aafab7e161d11338ecc9fc72bd580f3cb7340fa379d97dbff0b",
    "matmul/product.cpp": "17a34878f9e91ce3f8649593c9f76dc94f7bfe8ea86e76a1376bbe0a46742fe0",
    "matmul/product.h": "2cad411a4e28aeda98ea02b618c13a66e6600274122b444e0226ec7fe928972f",
    "matmul/reduction.cpp": "b774b344fc2583ce64966b98b71021e9b50cf85038f7c0fd6b0cb7bbcc741623",
    "matmul/reduction.h": "b0dbed6e3e566c7b5cc8169e4cf1cedddf6c93d692e1f0af22e4d51ab8ea2ff3",
    "simd/avx2.cpp": "caa489edb80639b87e15e6afb3bb285edfccc758690d2db1d956fdd3c03265c9",
    "simd/avx512.cpp": "1bf84dd83ef1848984e8cef41f9e2d3a18d7a5bb5ce786402fdab6c3437b68f1",
    "simd/dispatch.cpp": "7003d0ac53d327be5b7119c0c1ccca977c5fb1f5946c2dce22bf3865a2657cd8",
    "simd/loops.h": "ae64e4f4c73dd08b2a5be2f312326d811231d6b7e04479fb80755d5241345f27",
    "simd/neon.cpp": "b69500de6dc92fce2084ab19c0fc8b93fd376972f148d2b7487446a0be56412a",
    "simd/passes.h": "62c77d59322f2e3b5ebc86191894635936c83ec3f391035133b1f3c42f2159be",
    "simd/portable.cpp": "3ad0c595f3d2d1c37b5305353df28fd00133414e71854ee06791ed36e0231097",
    "simd/target.h": "8ed5d205a82d8e53197ec1310c900a2a26e7d54eaa1f4ba3f5ef59c4b1f7dec8",
}
